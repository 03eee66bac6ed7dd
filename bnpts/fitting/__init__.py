"""`bnpts.fit`: data and a model in, a result out."""
