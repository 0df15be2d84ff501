"""`debug`: what a classifier leans on, found by editing a table's texts. `workflow.py` has the steps in order."""
