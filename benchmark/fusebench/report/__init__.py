"""What a study leaves behind: the page, the terminal's output and the result files."""
