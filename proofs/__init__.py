"""The obligations, and the engines that discharge them."""
