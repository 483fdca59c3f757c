package gale.peers.storm;

/** A key in the window that starts at a time. */
record WindowKey(long window, Object key) {}
