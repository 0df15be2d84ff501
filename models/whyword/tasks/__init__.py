"""The way of one request. A verb that a model answers has the file of its name, whose `JOB` checks and runs it."""
