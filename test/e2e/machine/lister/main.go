// Lister is a pod's program that says, each half second, which buckets Google lets it list with default credentials.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"google.golang.org/api/storage/v1"
)

func main() {
	for range time.Tick(time.Second / 2) {
		// A new client exchanges the pod's token again.
		service, err := storage.NewService(context.Background())
		if err != nil {
			log.Print("no client: ", err)
			continue
		}
		for _, bucket := range os.Args[1:] {
			_, err := service.Objects.List(bucket).Do()
			log.Printf("%s: %v", bucket, err)
		}
	}
}
