-- The files of this folder come before every script.
-- KEYS[1] is the tenant's key prefix, and ARGV[1] is a JSON object of named arguments. Those in its `long_texts` end ARGV.
-- Users' JSON stays an opaque string: cjson would turn [] into {} and round long integers.
-- The client may send a script twice, and an error undoes nothing: check first, then write.
--
--   task:ID        hash    state, lease, taint, outcome, and its subtree's budget; a root's also has its run's clock
--   headers:ID     hash    journal key -> what was asked
--   answers:ID     hash    journal key -> how it ended
--   workspace:ID   hash    path -> file, or null once deleted
--   undo:ID        hash    path -> what it was before a failed step changed it, or '' where it had no entry
--   plan:ID        hash    plan task id -> plan task
--   taints:ID      set     ids of the plan's tasks that ended tainted
--   asking:ID      hash    journal key -> its open question
--   approvals:ID   hash    journal key -> what a yes covers; "KEY by" -> who said it; "KEY fence" -> who used it;
--                          "KEY header" -> what was asked there
--   calls:ID       hash    journal key -> "once" or "again", while a gateway calls that tool
--   replies:ID     hash    journal key -> the model that answered; "KEY DIMENSION" once its outcome has been counted
--   decisions:ID   list    the ids in `audit` of the decisions about it
--   output:ID      list    the end of what it printed, each [microseconds, attempt, text]
--   earlier:RUN    hash    for a retry: the journal keys down to a task -> what that task had finished
--   children:ID    set     unfinished children
--   tasks:RUN      list    the run's tasks, oldest first
--   waits:ID       hash    journal key -> the events, replies or updates that it waits for
--   following:ID   hash    journal key of a child -> the key that waits for its updates
--   cursors:ID     hash    "TYPE SUBJECT" -> the number of the last such event that the task took; and each number that it took
--   log:RUN        list    the run's updates, each [task, kind, text, tainted]
--   turns:RUN      list    what its tasks asked the caller, with the answers
--   detached:RUN   set     its unfinished handlers of events, which outlive their publisher
--   push:RUN       hash    id -> where to send its changes; tries:RUN counts the failures of each
--   pushes         zset    "RUN ID" of those, by the time to send
--   listed:SEAT CALLER  zset  runs, by their last change
--   started        zset    all runs, by their start
--   expiring       zset    "RUN SEAT CALLER", by the time to take the run off those lists
--   timers         zset    "TASK/KEY" of waits, by their end
--   waiters:PATTERN SUBJECT  set  "TASK/KEY" of waits; `patterns` counts the waits on each pattern with a `*`
--   event:N        string  its taint as 0 or 1, then its JSON. N is its time in microseconds, and `published` the last N.
--   topic:TYPE SUBJECT  zset  those numbers; `topics` has each type, by its last
--   seen:ID        string  an outside event that has been published
--   dead           zset    dead letters, by time; dead:ID is a hash of the seat, job, outcome, taint, caller and user
--   schema:TYPE    list    its versions; `schemas` is the set of types
--   thread:ID      list    a conversation's turns, each its taint as 0 or 1 and then its JSON. Nothing is ever removed.
--   long:ID        hash    "RUN ROLE" -> a long request or reply. Its turn has a message whose `long` is that name.
--   line:ID        list    the runs of a conversation's unfinished turns, oldest first
--   steps:ID       hash    the messages of turns in progress: TURN -> how many, "TURN N" -> one, "TURN thread" -> where
--                          it goes; `conversation` and `threads` list the turns
--   context:ID     hash    a conversation's idle time and owner, and "SEAT NAME" -> a value; thread:ID has its turns
--   session:HASH   string  whose conversation a token stands for
--   owned:USER     zset    the ids of a user's threads, contexts and sessions, by their expiry
--   working:RUN    hash    " NAME" -> its taint as 0 or 1, then the value
--   shelf:ID       hash    one scope's memories of one kind: whose they are, and which embedder its vectors are from
--   shelves        set     all of them; shelves:USER has a user's, and shelves: the shared ones
--   order:SHELF    zset    its memories, by time; parts:SHELF is a hash of each one's chunks
--   chunks:SHELF   hash    chunk -> its JSON; words:SHELF has each one's terms
--   terms:SHELF    zset    "TERM CHUNK", by name
--   vectors:SHELF  vectors of its chunks, less those in the set unindexed:SHELF
--   indexing       zset    shelves that lack vectors, by the time to make them; `embedder` says with what
--   forgetting     zset    "SHELF MEMORY", by expiry
--   learnt:MODEL calls     hash  sums over its calls: calls, ms, usd, written
--   learnt:MODEL outcomes  hash  DIMENSION -> how many; "DIMENSION right" -> how many of those were
--   resting:MODEL  string  "asked" by its provider, or "down"
--   present        zset    "SEAT GATEWAY" of linked workers, by the time that they count as gone
--   abilities      hash    agent -> what its code registered
--   files:RUN      hash    digest -> a part of a file, or nothing where the bucket has it. An upload is stored as a run's.
--   bucketed       zset    runs with parts in the bucket, by the time to see whether they have expired
--   questions:RUN  zset    the run's open questions, oldest first
--   question:ID    hash    where it was asked, its body, and the yeses so far
--   questions      zset    open questions, by expiry
--   notices        zset    open questions, by the time to notify of them
--   calls          zset    "TASK/KEY" of tool calls in flight, by the time that their gateway counts as dead
--   reserved:ID    hash    what one model attempt holds of its budgets
--   reservations   zset    those, by the time that they are paid in full
--   day:N          hash    what the namespace used and holds on a UTC day
--   rate           zset    the last minute's runs
--   audit          stream  decisions, with the ids 0-1, 0-2 and so on
--   seals          stream  signed hashes of them, each with its last record's id
--   unanswered:HASH  string  the run that a /v1 request started, while its client may send it again
--   queue:QUEUE    zset    tasks that await a worker, by arrival. QUEUE is SEAT, or SEAT@CODE for those that need one
--                          version of its code. The suspects of a worker's death come first, with a score below 0.
--   load           hash    "" -> all queued tasks; an agent's QUEUE -> its queued and running ones
--   used           hash    an agent's QUEUE -> when it was last wanted
--   served         hash    QUEUE -> when a worker was last seen at one of its tasks
--   blocked        hash    QUEUE -> why it gets no worker, for some seconds
--   versions       hash    SEAT@CODE -> that version's code, image and variables; `versions:files` has its files
--   versions:current  hash  agent -> CODE
--   versions:tasks    hash  SEAT@CODE -> how many unfinished tasks it has begun
--   versions:needed   zset  SEAT@CODE, by the last time that it was known to be needed
--   trial:WORKER   string  the suspect that a worker runs, while it takes no other task
--   link:WORKER    string  the number of a worker's newest link, if that is not its first
--   stalled:WORKER string  a worker that is alive, and whose event loop is blocked
--   retired:POD    string  a standing worker's pod that is about to go, and takes no task
--   open:SEAT      set     unfinished tasks
--   runs           set     unfinished runs
--   leases         zset    running tasks, by the time that their lease ends
--   deadlines      zset    tasks, by the time to look at their deadline
--   zombie:ID      string  "TASK FENCE" of the one attempt that a zombie is bound to, or "retired"

local P = KEYS[1]
local a = cjson.decode(ARGV[1])
for _, name in ipairs(a.long_texts or {}) do a[name] = table.remove(ARGV) end
local call = redis.call
local time = call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now = math.floor(now_us / 1000)
local ENDED = {completed = true, failed = true, rejected = true, canceled = true}
local ACTIVE = {queued = 1, running = 1}

local topics, signalled = {}, {}
local function signal(topic)
  if not signalled[topic] then
    signalled[topic] = true
    topics[#topics + 1] = topic
  end
end

local function task(id) return P .. 'task:' .. id end
local function get(id, ...) return unpack(call('HMGET', task(id), ...)) end
local function failure(reason, message) return cjson.encode({error = {reason = reason, message = message}}) end

local function digits(number) return string.format('%d', number) end

local function log(run, id, kind, text, tainted)
  call('RPUSH', P .. 'log:' .. run, cjson.encode({id, kind, text, tainted or nil}))
  signal('log:' .. run)
end

-- Whether a worker has a task's lease; then, if the task is being canceled, the outcome that it will have.
local function leased(id, fence, worker)
  local state, current, holder, ending = get(id, 'state', 'fence', 'worker', 'ending')
  return state == 'running' and tonumber(current) == tonumber(fence) and holder == worker, ending
end

-- Whether a worker may still do something for a task.
local function holds(id, fence, worker)
  local has_lease, ending = leased(id, fence, worker)
  return has_lease and not ending
end

-- Calls `visit` on a task and on each of its ancestors.
local function upward(id, visit)
  while id do
    visit(id)
    id = get(id, 'parent')
  end
end

local function is_within(id, top)
  while id and id ~= top do id = get(id, 'parent') end
  return id == top
end

local decision
local function cite(id)
  if decision and call('RPUSH', P .. 'decisions:' .. id, decision) > TASK_DECISIONS then
    call('LPOP', P .. 'decisions:' .. id)
  end
end

-- Stores the decision behind this transition. Call it before any other write: a yes that is not stored is no yes.
local audited = 0
local function audit()
  if not a.audit or audited == 1 then return end
  local stored = redis.pcall('XADD', P .. 'audit', '0-*', 'record', a.audit)
  if type(stored) == 'table' and a.must_audit then error({err = 'UNAUDITED'}) end
  audited, decision = 1, type(stored) == 'string' and stored
  if call('EXISTS', task(a.audit_task)) == 1 then cite(a.audit_task) end
  if a.uses_yes then call('HSET', P .. 'approvals:' .. a.task, a.key .. ' fence', a.fence) end
end
