"""How good predictions are, added up batch by batch in flat memory."""
