"""Arrays in, arrays out: each engine fits one model and scores its neighbours."""
