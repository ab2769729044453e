// The limits of users and of virtual hosts.

import { call } from '../api.js';
import { count, parseWhole } from '../format.js';
import { ask, columns, field } from '../ui/dialog.js';
import { aside } from '../ui/parts.js';

/** @param {Record<string, string>} limits */
export const limitsInBrief = limits => Object.keys(limits).length > 0 && aside(Object.entries(limits).map(([name, value]) => `${name} ${count(value)}`).join(', '));

/** @param {{ user: string } | { vhost: string }} owner @param {Record<string, string>} current */
export function changeLimits(owner, current) {
  const names = ['max-connections', 'user' in owner ? 'max-channels' : 'max-queues'];
  ask({
    title: `Limits of ${Object.values(owner)}`, verb: 'Save', text: 'Nothing is ended to meet them.',
    fields: [columns(names.map(name => field(name, name, { value: current[name], placeholder: 'no limit' })))],
  }, async answers => {
    const limits = names.map(limit => ({ ...owner, limit, value: answers[limit] ? parseWhole(answers[limit]) : -1 }));
    for (const limit of limits) await call('', 'Admin/SetLimit', limit);
    return 'Changed the limits.';
  });
}
