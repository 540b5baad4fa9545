"""From stored predictions to the tables and the verdict. Nothing here fits a classifier."""
