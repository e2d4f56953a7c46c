"""How an algorithm's calls run on workers, which hold its blocks and pass its messages."""
