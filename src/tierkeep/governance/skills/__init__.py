"""What skills say: when each loads, and what is wrong with them."""
