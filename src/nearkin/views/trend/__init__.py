"""An index of time, by which a voter's target is adjusted from its date to the query's.

`residuals` takes out what the other columns explain, `levels` follows what is left through time,
and `index` is the fitted result.
"""
