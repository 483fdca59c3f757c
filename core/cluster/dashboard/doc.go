// Package dashboard serves a cluster's pages: its Nimbuses, supervisors, topologies
// and workers, the workers' logs, and each topology's own dashboard. No route
// changes anything, and the pages fetch nothing from any other address.
//
//	/                            the cluster's page
//	/api/cluster                 its daemons and topologies
//	/api/logs/NAME?worker=&tail= the end of a topology's logs
//	/topologies/NAME/            a topology's page, and below it the JSON routes that it reads
//
// Workers are users' programs, and all their pages have this one origin. So the
// pages' files come from this binary, and a worker gives only the bodies of JSON
// answers. It is sent none of the browser's headers.
package dashboard
