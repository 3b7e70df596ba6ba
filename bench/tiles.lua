-- Makes wrk request each tile of an area once. load.py gives the arguments.
-- There is no response(): with one, wrk would copy every body into Lua.
local ffi = require("ffi")
ffi.cdef("int getpid(void); int kill(int process, int signal);")

local SIGINT, VIEW_COLUMNS, VIEW_ROWS = 2, 8, 5
local VIEW_TILES = VIEW_COLUMNS * VIEW_ROWS
local floor, format = math.floor, string.format
local started = 0
local template, place, threads, columns, top, count, stride, rows_a_file
local sent = 0

function setup(thread)
  thread:set("id", started)
  started = started + 1
end

-- Each order gives the column and row of this thread's nth request, or nothing after its last.
local orders = {}

function orders.scattered(n)
  local turn = n * threads + id
  if turn < count then
    local index = turn * stride % count
    return index % columns, floor(index / columns)
  end
end

function orders.viewer(n)
  local view, inside = floor(n / VIEW_TILES) * threads + id, n % VIEW_TILES
  local across = columns / VIEW_COLUMNS
  if view * VIEW_TILES < count then
    return view % across * VIEW_COLUMNS + inside % VIEW_COLUMNS,
        floor(view / across) * VIEW_ROWS + floor(inside / VIEW_COLUMNS)
  end
end

function orders.repeated(n)
  local index = (n * threads + id) * stride % count
  return index % columns, floor(index / columns)
end

function init(args)
  -- A path has no file number unless the picture is spread over files: %.0s drops it.
  local path = args[1]:find("{file}") and args[1]:gsub("{file}", "%%d") or "%.0s" .. args[1]
  template = "GET " .. path:gsub("{[xy]}", "%%d") .. " HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
  place = orders[args[2]]
  threads, columns, top = tonumber(args[3]), tonumber(args[4]), tonumber(args[5])
  count, stride, rows_a_file = tonumber(args[6]), tonumber(args[7]), tonumber(args[8])
end

-- For a thread that is out of tiles. It stops before it could count another answer.
function end_run()
  wrk.thread:stop()
  ffi.C.kill(ffi.C.getpid(), SIGINT)
  return "GET"
end

function request()
  local x, y = place(sent)
  if not x then
    return end_run()
  end
  sent, y = sent + 1, y + top
  return format(template, floor(y / rows_a_file), x, y % rows_a_file)
end

function done(summary, latency)
  local errors = summary.errors
  print(format('{"responses": %d, "refused": %d, "broken": %d, "seconds": %f, "bytes": %.0f, ' ..
      '"median_ms": %f, "p99_ms": %f}', summary.requests, errors.status,
      errors.connect + errors.read + errors.write, summary.duration / 1e6, summary.bytes,
      latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
