// Exports and imports definitions, in RabbitMQ's format.

import { call, responses } from '../api.js';
import { decode, download, encode } from '../bytes.js';
import { h } from '../dom.js';
import { count, enumWords } from '../format.js';
import { ask, field } from '../ui/dialog.js';
import { aside, banner, facts } from '../ui/parts.js';

const mostNamed = 5;

export const exportDefinitions = () => ask({
  title: 'Export definitions', verb: 'Export', text: 'The file has all but the messages, with the hashes of users’ passwords. Keep it private.',
}, async () => {
  const parts = [];
  for await (const { data } of responses('', 'Admin/ExportDefinitions', {})) parts.push(decode(data));
  download('definitions.json', parts);
  return 'Exported the definitions.';
});

/** Shows what a file would do before it does it. @param {string} vhost For what names none. */
export const importDefinitions = vhost => ask({
  title: 'Import definitions', verb: 'Check', text: 'An export of RabbitMQ’s or Ferry’s. Nothing changes until you have seen what it would do.',
  fields: [field('File', 'file', { type: 'file', required: true })],
}, async answers => {
  const data = encode(new Uint8Array(await new Response(answers.file).arrayBuffer()));
  const { counts, ignored } = await call(vhost, 'Admin/ImportDefinitions', { data, dryRun: true });
  ask({
    title: 'Import these?', verb: 'Import', destructive: true, text: 'It is all or nothing. Users, permissions and policies replace those of the same names.',
    fields: [
      facts(counts.map(({ kind, total, new: added }) => [enumWords(kind), Number(total) > 0 && `${count(total)}, of which ${count(added)} new`])),
      ignored.map(({ reason, count: all, names }) => banner([
        h('b', {}, `Ignored (${count(all)}): `), reason, aside(names.slice(0, mostNamed).join(', '), names.length > mostNamed && ' and more'),
      ], 'warn')),
    ],
  }, () => call(vhost, 'Admin/ImportDefinitions', { data }).then(() => 'Imported the definitions.'));
  return 'Checked the file.';
});
