-- Keeps the index in which runs are searched. It consists of blocks of text, each for the runs of one period, so that a
-- search can rule out hundreds of runs with one comparison. `core/records/search.py` describes the lines of a block.
-- Requires: core/lua/lib/task_fields.lua
local BLOCK_BYTES, BLANKING_MS = 65536, 5000
local STATE_LETTERS = {completed = 'd', failed = 'f', rejected = 'r', canceled = 'c'}

local function index_line(block, run, text)
  return call('APPEND', P .. 'search:' .. block, text .. '\31' .. run .. '\n')
end

-- Adds a run that has just got its score in `started`. `text` is the part of its first line that follows the state.
local function index_run(run, text)
  local started = digits(call('ZSCORE', P .. 'started', run))
  local block = call('ZRANGE', P .. 'search:blocks', -1, -1)[1]
  if not block or call('STRLEN', P .. 'search:' .. block) >= BLOCK_BYTES then
    block = started
    call('ZADD', P .. 'search:blocks', block, block)
  end
  -- The digits are written as control characters, so that a search for a number does not find them.
  text = '\1o' .. started:gsub('%d', function(digit) return string.char(14 + digit) end) .. text
  call('HSET', task(run), 'indexed', block .. ' ' .. digits(index_line(block, run, text) - #text - #run - 1))
end

local function index_agent(run, agent)
  local place, pool = get(run, 'indexed', 'seat')
  if not place or pool:match('^[^/]*') == agent or call('HSETNX', task(run), 'with ' .. agent, 1) == 0 then return end
  index_line(place:match('^%d+'), run, '\3' .. agent .. '\3')
end

-- Notes how a run has ended. `a.search_text` is the start of its result, if its own worker reports one.
local function index_end(run, state)
  local place, reason, why = get(run, 'indexed', 'reason', 'why')
  if not place then return end
  local block, offset = place:match('^(%d+) (%d+)$')
  call('SETRANGE', P .. 'search:' .. block, offset, STATE_LETTERS[state])
  local text = run == a.task and a.search_text
  text = text or reason and (reason .. ' ' .. why:sub(1, SEARCHED_RESULT_CHARACTERS)):lower():gsub('%c', ' ')
  if text then index_line(block, run, '\4' .. text) end
end

-- Takes an expired run out of `started`. A block goes with its last run, and is otherwise blanked a little later, so
-- that one pass serves all the runs that expire meanwhile.
local function unlist_run(run)
  local started = call('ZSCORE', P .. 'started', run)
  if not started then return end
  call('ZREM', P .. 'started', run)
  local block = call('ZRANGE', P .. 'search:blocks', started, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, 1)[1]
  if not block then return end
  local following = call('ZRANGE', P .. 'search:blocks', '(' .. block, '+inf', 'BYSCORE', 'LIMIT', 0, 1)[1]
  if call('ZCOUNT', P .. 'started', block, following and '(' .. following or '+inf') == 0 then
    call('DEL', P .. 'search:' .. block)
    call('ZREM', P .. 'search:blocks', block)
  else
    schedule('search:stale', now + BLANKING_MS, block, 'NX')
  end
end

-- Overwrites the lines of a block's expired runs. The other lines must keep their offsets.
local function blank_expired(block)
  local key = P .. 'search:' .. block
  call('ZREM', P .. 'search:stale', block)
  for first, line in (call('GET', key) or ''):gmatch('()([^\n]+)') do
    local mark = line:find('\31', 1, true)
    if mark and not call('ZSCORE', P .. 'started', line:sub(mark + 1)) then
      call('SETRANGE', key, first - 1, string.rep(' ', #line))
    end
  end
end
