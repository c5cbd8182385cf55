"""The multi-channel retailer: two kinds of customer, an unreliable supplier and random disruptions."""
