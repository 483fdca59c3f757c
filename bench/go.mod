module github.com/galestream/gale/bench

go 1.26.0
