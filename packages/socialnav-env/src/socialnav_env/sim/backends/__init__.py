"""Where stages run and arrays live: CPU threads, or one GPU."""
