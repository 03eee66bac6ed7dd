"""What a fit returns, and the answers drawn from it."""
