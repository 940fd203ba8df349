# A σ head for a model that has none. Give that model as start_from; all else in it stays as it is.
sigma_only: true
