"""Who a bearer token stands for."""
