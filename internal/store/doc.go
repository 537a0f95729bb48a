// Package store keeps a state directory: the definitions of schemas and views,
// and the keyed multisets ([Collection]) that hold views' rows and state.
//
// # Layout
//
//	mvd.db          SQLite: records, the journal, and small packs
//	segments/NAME   larger packs
//	published/      the same layout again, for [Store.Annex]
//	BACKUP          only in a copy that [Store.Backup] made
//	spill-NAME/     DuckDB's temporary files, for [Store.SpillFolder]
//	reserve         zeros, whose room lets a full disk be opened and views be dropped
//	write.lock      held for a commit
//	work.lock       its bytes are the locks of views and of uncommitted files
//
// A collection is a list of immutable segments, oldest first. A pack is the
// segments of one commit end to end, or one large segment. A commit syncs its
// files, then names them in one SQLite transaction.
//
// Readers map every pack when they take a [Snapshot], so a pack stays readable
// after a writer removes it. The mapping ends when it is no longer reachable.
//
// # Writers
//
// Any number of drafts ([Store.Draft]) are under way at once, in any processes.
// A commit takes the write lock and applies its draft's changes to the latest
// version. It fails with [ErrConflict], changing nothing, unless:
//
//   - each name that it writes means the same view, or none, as at its start;
//   - no commit since has written a view that it keeps and changes;
//   - no commit since has changed a schema or a setting, if it changes one;
//   - each older pack that it refers to is still part of the latest version;
//   - all that was given to [Tx.Require] holds.
//
// So a view's versions form one line, each made from the one before. The locks of
// [Store.LockViews] only save work; none of this rests on them.
//
// A file is locked from before it exists until it is removed, or until its commit
// holds the write lock. One that is neither locked nor named by the latest version
// can therefore never be committed, and is removed after the next commit.
//
// # Memory
//
// A change's entries wait in pooled chunks, partitioned by hash, and go to a
// temporary file beyond [Store.SetMemoryLimit]. Reads of mapped packs are
// counted by region, and regions are given back to the system beyond the limit;
// scattered lookups then read their blocks from the file instead.
//
// # Segments
//
// Entries are in order of hash, key and value, where the hash is the top 32
// bits of the key's XXH3. The first bits of the hash choose a shard and the
// next ones a block, so a lookup reads two offsets and one block. Numbers are
// little-endian.
//
//	segment  shards in any order, index
//	index    per shard (offset u64, length u32, block bits u8), shard bits u8, CRC-32C u32
//	shard    an offset u32 per block and one for the end, blocks
//	block    entries, CRC-32C u32
//	entry    hash u32, key length uvarint, value length uvarint, weight varint, key, value
//
// A block's checksum is seeded with its shard and number, so it also catches a
// damaged offset. Damage is reported as [fault.DamagedState], and
// [Store.RecordDamage] makes it known to other processes.
package store
