"""Tables and graphs in, checked and labelled arrays out."""
