import { call } from '../api.js';
import { h } from '../dom.js';
import { enumWords, parseWhole } from '../format.js';
import { ask, choice, columns, confirm, field, tick } from '../ui/dialog.js';
import { aside, badge, button, card, code, empty, heading } from '../ui/parts.js';
import { readSettings, settingFields, settingsInBrief } from '../ui/settings.js';
import { table } from '../ui/table.js';

/** @type {Api.PolicyScope[]} */
const scopes = [
  'POLICY_SCOPE_UNSPECIFIED', 'POLICY_SCOPE_QUEUES', 'POLICY_SCOPE_STREAMS', 'POLICY_SCOPE_QUEUES_AND_STREAMS', 'POLICY_SCOPE_EXCHANGES',
  'POLICY_SCOPE_CLASSIC_QUEUES', 'POLICY_SCOPE_QUORUM_QUEUES',
];

/** @param {Api.PolicyScope} scope */
const scopeWords = scope => scope === scopes[0] ? 'everything' : enumWords(scope, 'POLICY_SCOPE_');

/** @type {import('../view.js').Page} */
export async function policiesPage(view) {
  const { vhost } = view, manages = view.is('policymaker');
  const { policies } = await call(vhost, 'Admin/ListPolicies', {});
  return [
    heading('Policies', `Settings for whatever matches in virtual host ${vhost}. Of several, the highest priority applies.`, manages && button('New policy', () => edit(vhost), 'primary')),
    card('', false, table(policies, empty('There are no policies', 'One can give a TTL, a length limit or a dead-letter exchange to many queues at once.'), [
      { title: 'Name', cell: p => [h('b', {}, p.name), p.operator && badge('operator', 'accent'), p.atLeastOnce && badge('at least once')] },
      { title: 'Matches', cell: p => [code(p.pattern), aside(scopeWords(p.applyTo))] },
      { title: 'Settings', cell: p => settingsInBrief(p.settings), style: 'minor' },
      { title: 'Priority', cell: p => p.priority, style: 'number minor' },
      manages && { title: '', cell: p => [button('Edit', () => edit(vhost, p), 'plain'), button('Delete', () => remove(vhost, p), 'plain danger')], style: 'actions' },
    ])),
  ];
}

/** @param {string} vhost @param {Api.Policy} [old] */
function edit(vhost, old) {
  ask({
    title: old ? `Policy ${old.name}` : 'New policy', verb: 'Save', destructive: true,
    text: 'It replaces any policy of its name, and reaches the queues that exist, so a limit may discard their messages.',
    fields: [
      columns(
        field('Name', 'name', { required: true, value: old?.name, readonly: !!old }), field('Pattern', 'pattern', { required: !old, value: old?.pattern, placeholder: '^orders\\.' }),
        choice('Applies to', 'applyTo', scopes.map(scope => [scope, scopeWords(scope)]), old?.applyTo), field('Priority', 'priority', { value: old?.priority ?? 0 })),
      !old && tick('An operator policy, whose limits nothing else can lift', 'operator'),
      settingFields(undefined, old?.settings),
      tick('At least once: queues declared over AMQP park a dead letter with nowhere to go', 'atLeastOnce', old?.atLeastOnce),
    ],
  }, async answers => {
    const { name, pattern } = answers, applyTo = scopes.find(scope => scope === answers.applyTo), operator = old?.operator ?? !!answers.operator;
    const priority = Number(parseWhole(answers.priority)), atLeastOnce = !!answers.atLeastOnce;
    await call(vhost, 'Admin/SetPolicy', { policy: { name, pattern, applyTo, operator, priority, atLeastOnce, settings: readSettings(answers) } });
    return `Saved ${name}.`;
  });
}

/** @param {string} vhost @param {Api.Policy} policy */
const remove = (vhost, { name, operator }) => confirm(`Delete ${name}?`, 'What it matches loses its settings, or takes those of another policy.', 'Delete',
  () => call(vhost, 'Admin/DeletePolicy', { name, operator }).then(() => `Deleted ${name}.`));
