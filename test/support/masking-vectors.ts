// What masking must do, for agents (TypeScript) and for notebooks (Python) alike.
import { seededRandom } from '../../src/testing/random.js'

const base64 = (text, encoding = 'base64') => Buffer.from(text).toString(encoding)
const wrapped = (text, width, lineEnd = '\n') => text.match(new RegExp(`.{1,${width}}`, 'g')).join(lineEnd)
const random = seededRandom(5)
const randomText = (length, letters = 'abcdefghijkmnpqrstuvwxyzABCDEFGHJKLMNPQRSTUVWXYZ23456789') =>
  Array.from({ length }, () => letters[Math.floor(random() * letters.length)]).join('')

const token = 'tok_5Qm81xZr04LwPa'
const odd = `p@ss "w\\ö'rd/<&😀!`
const long = randomText(131)
const settings = { DEBUG: 'true', PORT: '8080', LOG_LEVEL: 'info', USE_TOKEN: 'false', MAX_TOKENS: '4096' }

const files = {
  JSON: [
    JSON.stringify({ a: { refresh: token, token_type: 'Bearer', on: true, port: 8080 } }, null, 2),
    token,
  ],
  'JSON on one line': [JSON.stringify({ scopes: [], keys: ['no-digits-in-here'] }), 'no-digits-in-here'],
  'JSON with escapes': [JSON.stringify({ password: odd }), odd],
  'JSON within JSON': [JSON.stringify({ config: JSON.stringify({ secret: 'hush' }) }), 'hush'],
  'JSON with a BOM and CRLF': [`\ufeff{\r\n"apiKey": "sesame",\r\n"on": true\r\n}\r\n`, 'sesame'],
  YAML: ['github.com:\n  user: bot\n  oauth_token: open sesame! # rotated\n  port: 8080\n', 'open sesame!'],
  'a YAML list': ['keys:\n  - first-of-them\n  - other\n', 'first-of-them'],
  TOML: [`[auth]\nname = 'x'\npassword = 'p@ss:1'\n`, 'p@ss:1'],
  XML: ['<server><id>a</id><password>sesame</password></server>', 'sesame'],
  netrc: ['machine git.example.com login bot password p@ss;x\n', 'p@ss;x'],
  env: ['DEBUG=true\nPORT=8080\nexport DB_PASS="a b#c"\n', 'a b#c'],
  'a connection string': ['Server=db;Password=p@ss:x;Port=8080', 'p@ss:x'],
  "a URL's password": ['postgres://app:p%40ss%2Fx@db.example.com:8080/shop', 'p@ss/x'],
  "a URL's user": [`https://${token}@git.example.com`, token],
  "a URL's query": ['https://git.example.com/a?sig=sesame&on=true', 'sesame'],
  "a URL's path": [`https://hooks.example.com/services/${token}`, token],
  'a header': ['Bearer no-digits-in-here', 'no-digits-in-here'],
  'a Docker configuration': [JSON.stringify({ auths: { r: { auth: base64(`bot:${token}`) } } }), token],
}

const harmless = 'Bearer true 8080 git.example.com bot password'

/** A name, a Secret's data, a text, and that text masked. */
export const maskingVectors = [
  ...Object.entries(files).map(([format, [file, value]]) => [
    `a token in ${format}`,
    { file },
    `(${value}) ${harmless}`,
    `(***) ${harmless}`,
  ]),
  ...Object.entries({
    JSON: JSON.stringify(odd).slice(1, -1),
    'JSON, twice': JSON.stringify(JSON.stringify(odd).slice(1, -1)).slice(1, -1),
    'ASCII JSON': String.raw`p@ss \"w\\\u00f6'rd\/\u003c\u0026\ud83d\ude00!`,
    "Python's ascii": String.raw`p@ss "w\\\xf6\'rd/<&\U0001f600!`,
    "Python's bytes": String.raw`p@ss "w\\\xc3\xb6\'rd/<&\xf0\x9f\x98\x80!`,
    HTML: 'p@ss &quot;w\\&#246;&#x27;rd/&lt;&amp;😀!',
    'a URL': encodeURIComponent(odd),
    'a query': new URLSearchParams({ a: odd }).toString().slice(2),
    base64: base64(odd),
    'base64, after echo': base64(`${odd}\n`),
  }).map(([quoting, text]) => [`a value in ${quoting}`, { KEY: `${odd}\n` }, `(${text})`, '(***)']),
  ['settings', settings, '{"ok":true,"n":180801,"level":"info","max":4096,"a":false}'],
  ['a number under a secret name', { PIN: '8080' }, '{"n":180801,"s":"8080"}', '{"n":"***","s":"***"}'],
  ['a match that starts in an escape', { KEY: 'nine5' }, String.raw`["a\nine5"]`, '["a***"]'],
  ['a match across JSON values', { KEY: 'ab","cd' }, '["xab","cdx"]', '["x***","***x"]'],
  ['a value after a backslash', { KEY: token }, `CORP\\${token}`, 'CORP\\***'],
  ['values that overlap', { A_KEY: 'abcd1234', B_KEY: '1234wxyz' }, 'abcd1234wxyz', '***'],
  ['a wrapped value', { KEY: token }, `a ${wrapped(token, 8)} b`, 'a ***\n***\n*** b'],
  ['a wrapped and indented value', { KEY: token }, wrapped(token, 17, '\r\n  '), '***\n***'],
  ['a value wrapped in a box', { KEY: token }, `│ ${wrapped(token, 9, ' │\n│ ')} │`, '│ ***\n*** │'],
  ['a value wrapped in a quotation', { KEY: token }, `> ${wrapped(token, 9, '\n> ')}`, '> ***\n***'],
  ['a value wrapped in JSON', { KEY: token }, JSON.stringify([wrapped(token, 5)]), '["***"]'],
  ['a value with colours', { KEY: token }, wrapped(token, 5, '\x1b[1;31m'), '***'],
  ['wrapped base64', { KEY: long }, `${wrapped(base64(long), 76)}\n`, '***\n***\n***\n'],
  ['a whole file in base64', { f: `a: 1\nb: ${token}\n` }, base64(`a: 1\nb: ${token}\n`), '***'],
  ['base64 for URLs', { KEY: '???>>>???' }, base64('???>>>???', 'base64url'), '***'],
  ['basic authentication', { KEY: token }, `Basic ${base64(`me:${token}`)}`, 'Basic bWU6***'],
  ['one line of a key', { key: `-----BEGIN-----\n${wrapped(long, 64)}\n` }, long.slice(64, 128), '***'],
].map(([name, data, text, masked = text]) => ({ name, data, text, masked }))

/** Values of any characters, in a line of JSON, wrapped at any width. */
export const randomVectors = Array.from({ length: 200 }, () => {
  const value = `k${randomText(4 + Math.floor(random() * 90), 'abcXYZ019"\\/%&<#+-_=:é')}z`
  const text = JSON.stringify({ said: `(${wrapped(value, 1 + Math.floor(random() * 40))})`, n: 1 })
  return { name: value, data: { KEY: value }, text, masked: '{"said":"(***)","n":1}' }
})
