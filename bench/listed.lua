-- Makes wrk request each path of a file once, in order. Arguments: the file, and wrk's threads.
dofile(debug.getinfo(1, "S").source:match("^@(.*/)") .. "tiles.lua")

local requests, sent = {}, 0

function init(args)
  local line = 0
  for path in io.lines(args[1]) do
    if line % tonumber(args[2]) == id then
      requests[#requests + 1] = "GET " .. path .. " HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n"
    end
    line = line + 1
  end
end

function request()
  sent = sent + 1
  return requests[sent] or end_run()
end
