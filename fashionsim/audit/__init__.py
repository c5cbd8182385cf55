"""The Shopify store audit: an environment for agents, and the same rules run on real exports."""
