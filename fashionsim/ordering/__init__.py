"""Purchase advice: what a policy would order today, within a budget."""
