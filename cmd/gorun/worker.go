package main

import "github.com/gorun-gpu/gorun/internal/suite/worker"

func init() { commands[worker.Command] = workerCommand }

// workerCommand is the process that test and bench run files in.
func workerCommand(_ *flags, args []string) error {
	if len(args) > 0 {
		return usagef("%s is started only by gorun test and gorun bench", worker.Command)
	}
	return worker.Serve()
}
