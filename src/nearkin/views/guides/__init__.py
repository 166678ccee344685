"""A guide is a learner whose score is a view: the training rows that it scored alike vote.

`features` prepares what the learners read, and `number_pairs` and `combinations` add to it.
`boosting` (with `oblique`) and `networks` (with `trainer`) each fit one learner to every fold, on
the scale that `skew` may set.
`sites` pools the training rows by score. `view` holds all that a fitted guide stores, and needs no
boosting library.
"""
