"""From a study and its cohort to stored predictions: the plan, its tasks, and who runs them."""
