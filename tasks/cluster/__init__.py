"""Where the work is done: `places` opens a cluster, and `engine` feeds it."""
