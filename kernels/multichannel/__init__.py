"""The multi-channel retailer's compiled rules and policies."""
