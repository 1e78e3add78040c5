package engine

import "github.com/sluice/sluice/engine/job"

// Env returns what a run would give the job's plugins, for a program that works on a job's
// target without running it.
func (o Options) Env(j *job.Job) *Env { return newEnv(j, o) }
