// Package cluster has workers do the tasks of refreshes, by way of Temporal.
//
// A [Client] puts an order in the exchange and starts a workflow, whose ID is also the
// name of the order's folder. Workers ([Serve]) run the workflow and its activities, one
// for each task. Every attempt at a task writes a parcel under a name of its own, and the
// workflow keeps the name from the attempt that Temporal accepted: others are never read.
//
// Temporal sees names, numbers and error codes. It sees no SQL, rows or error messages.
//
// Each version of mvd has a task queue of its own, so a workflow is only ever replayed by
// the code that began it. All workers also poll the queue that the user named. Work goes
// there when no worker of its version is known, to be refused in so many words.
package cluster
