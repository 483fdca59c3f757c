package core

import "github.com/galestream/gale/core/provider"

// These names go once the engine imports package provider.
type (
	Program    = provider.Program
	Worker     = provider.Worker
	Condition  = provider.Condition
	Assignment = provider.Assignment
	WorkerInfo = provider.WorkerInfo
	Storage    = provider.Storage
	Entry      = provider.Entry
	Log        = provider.Log
	Blobs      = provider.Blobs
	Settings   = provider.Settings
)

const MaxEntry = provider.MaxEntry

var (
	ErrEpochEnded = provider.ErrEpochEnded
	ErrKilled     = provider.ErrKilled
)
