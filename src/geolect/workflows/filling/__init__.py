"""The steps of `geolect.fill` besides the network, and what it gives."""
