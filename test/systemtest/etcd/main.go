// Etcd stands in for the program of that name where it is not installed. It takes only --config-file.
package main

import (
	"flag"
	"log"

	"go.etcd.io/etcd/server/v3/embed"
)

func main() {
	file := flag.String("config-file", "", "the member's settings")
	flag.Parse()
	config, err := embed.ConfigFromFile(*file)
	if err != nil {
		log.Fatal(err)
	}
	member, err := embed.StartEtcd(config)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(<-member.Err())
}
