//go:build partition_limits

package main

import "github.com/dbos-inc/dbos-transact-golang/dbos"

func init() { withPartitionConcurrency = dbos.WithPartitionConcurrency }
