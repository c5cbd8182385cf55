"""From a shop's exports to its folder, and from a product list to a retailer's task."""
