// Where the page is served. A cluster's pages put a file of their own in the place of this one.

/** @type {string} The topology's name on the cluster, if this is one of a cluster's pages. */
export const mountedAs = "";
