// Package changes tests pipelines of tables that change against brute force.
package changes
