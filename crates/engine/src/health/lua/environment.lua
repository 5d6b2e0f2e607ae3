-- All that a health script can reach. Argo CD's Lua is 5.1, so the names that 5.2 dropped are put back.
-- A library function that could run long, or call back with a large frame on the C stack, is replaced or guarded.
local search = ...
local byte, format, rep, sub = string.byte, string.format, string.rep, string.sub
local concat, pack, sort, unpack = table.concat, table.pack, table.sort, table.unpack

local function captures(text, from, to, ...)
  if not from then return nil end
  if select("#", ...) == 0 then return sub(text, from, to) end
  return ...
end

local function each_match(text, pattern)
  local at = 1
  return function()
    if not at then return nil end
    local found = pack(search(text, pattern, at))
    at = found[1] and byte(pattern) ~= byte("^") and math.max(found[2], found[1]) + 1
    return unpack(found, 1, found.n)
  end
end

local function expand(template, whole, groups)
  local pieces, at = {}, 1
  for from, to, name in each_match(template, "%%(.)") do
    local index = tonumber(name)
    pieces[#pieces + 1] = sub(template, at, from - 1)
    pieces[#pieces + 1] = index == 0 and whole or index and (groups[index] or error("invalid capture index", 0)) or name
    at = to + 1
  end
  return concat(pieces) .. sub(template, at)
end

string.find, string.dump = search, nil

function string.match(text, pattern, at)
  return captures(text, search(text, pattern, at))
end

function string.gmatch(text, pattern)
  local next_match = each_match(text, pattern)
  return function() return captures(text, next_match()) end
end
string.gfind = string.gmatch

function string.gsub(text, pattern, with, limit)
  local next_match, pieces, at, count = each_match(text, pattern), {}, 1, 0
  while not limit or count < limit do
    local found = pack(next_match())
    if not found[1] then break end
    local whole, groups = sub(text, found[1], found[2]), {captures(text, unpack(found))}
    local new
    if type(with) == "function" then
      new = with(unpack(groups))
    elseif type(with) == "table" then
      new = with[groups[1]]
    else
      new = expand(with, whole, groups)
    end
    pieces[#pieces + 1] = sub(text, at, found[1] - 1) .. (new or whole)
    at, count = found[2] + 1, count + 1
  end
  return concat(pieces) .. sub(text, at), count
end

function string.rep(text, count)
  return text == "" and "" or rep(text, count)
end

function string.format(template, ...)
  local arguments = pack(...)
  for index = 1, arguments.n do
    if type(arguments[index]) == "table" then arguments[index] = tostring(arguments[index]) end
  end
  -- Argo CD hands the template to Go, which has these verbs too.
  if search(template, "%%[vt]") then
    template = string.gsub(template, "%%(.)", {v = "%s", t = "%s"})
  end
  return format(template, unpack(arguments, 1, arguments.n))
end

function table.getn(list) return #list end

function table.maxn(list)
  local highest = 0
  for key in next, list do
    if type(key) == "number" and key > highest then highest = key end
  end
  return highest
end

function table.concat(list, glue, from, to)
  return concat(list, glue, from, to or rawlen(list))
end

function table.insert(list, ...)
  local at, value = ...
  if select("#", ...) < 2 then at, value = #list + 1, at end
  for index = #list, at, -1 do list[index + 1] = list[index] end
  list[at] = value
end

function table.remove(list, at)
  local last = #list
  at = at or last
  if at < 1 or at > last then return nil end
  local value = list[at]
  for index = at, last do list[index] = list[index + 1] end
  return value
end

local function ascending(a, b) return a < b end

function table.sort(list, before)
  sort(list, before or ascending)
end

math.mod = math.fmod
function math.log10(number) return math.log(number, 10) end

local base = {
  _VERSION = "Lua 5.1", assert = assert, error = error, getmetatable = getmetatable, ipairs = ipairs, next = next,
  pcall = pcall, rawequal = rawequal, rawget = rawget, rawset = rawset, select = select, tonumber = tonumber,
  tostring = tostring, type = type, unpack = unpack, print = function() end,
}

-- Names come in sorted order, or a message made from them would differ between runs and be written each time.
function base.pairs(map)
  local keys, names, position = {}, {}, 0
  for key in next, map do
    local list = type(key) == "string" and names or keys
    list[#list + 1] = key
  end
  sort(names, ascending)
  return function()
    while true do
      position = position + 1
      local key = keys[position]
      if key == nil then key = names[position - #keys] end
      if key == nil then return nil end
      local value = rawget(map, key)
      if value ~= nil then return key, value end
    end
  end
end

-- The clock is not checked in a finalizer, nor in a real message handler once the time is up.
function base.setmetatable(value, metatable)
  if metatable and rawget(metatable, "__gc") ~= nil then error("__gc is not supported", 0) end
  return setmetatable(value, metatable)
end

local function handle(handler, ok, ...)
  if ok then return true, ... end
  return false, (handler(...))
end

function base.xpcall(work, handler, ...)
  return handle(handler, pcall(work, ...))
end

-- Each run gets empty tables that inherit from the shared ones, so it can change nothing that another run sees.
local function heirs_of(shared)
  local metatable = {__index = shared, __metatable = false}
  return function() return setmetatable({}, metatable) end
end

local new_globals, new_table, new_string, new_math = heirs_of(base), heirs_of(table), heirs_of(string), heirs_of(math)
local new_os = heirs_of({date = os.date, difftime = os.difftime, time = os.time})
local text_metatable = getmetatable("")
text_metatable.__metatable = false

return function(obj, use_open_libs)
  local globals, libraries = new_globals(), {table = new_table(), os = new_os()}
  if use_open_libs then libraries.string, libraries.math = new_string(), new_math() end
  text_metatable.__index = libraries.string
  for name, library in next, libraries do globals[name] = library end
  function globals.require(name)
    return libraries[name] or error("module '" .. name .. "' not found", 0)
  end
  globals._G, globals.obj = globals, obj
  return globals
end
