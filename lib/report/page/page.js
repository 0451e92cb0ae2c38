// Builds the report from the JSON that `gemmdb report` put in the page. Every name goes in as a text node.
'use strict';

const PAGE_ROWS = 20;
// Okabe and Ito's, which stay apart for the colour-blind.
const PALETTE = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#888888'];
const MARKERS = ['circle', 'triangle', 'rect', 'rectRot'];

// ---- Parts

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const figure = value => value.toLocaleString('en', {maximumSignificantDigits: 4});
const whole = value => value.toLocaleString('en');
const percent = value => `${(100 * value).toFixed(1)}%`;
const factor = value => `${value.toFixed(2)}\u00d7`;
const greatest = (rows, value) => rows.reduce((most, row) => Math.max(most, value(row)), -Infinity);

function groupBy(rows, key) {
  const groups = new Map();
  for (const row of rows) {
    if (!groups.has(row[key])) groups.set(row[key], []);
    groups.get(row[key]).push(row);
  }
  return [...groups].sort((a, b) => b[1].length - a[1].length);
}

// Takes [label, value, format], and leaves out those with no value.
function headlines(...entries) {
  return element('div', {className: 'figures'}, ...entries.filter(([, value]) => value != null).map(
      ([label, value, format]) => element('div', {}, element('b', {}, format(value)), label)));
}

// A column is [heading, key], and a format too if it holds numbers. Only one page of rows is in the document,
// so that a table of any length stays quick.
function table(title, note, columns, rows) {
  const cellText = (row, [, key, format]) => row[key] == null ? '\u2013' : (format ?? String)(row[key]);
  const alignment = column => ({className: column[2] ? 'number' : ''});
  const collator = new Intl.Collator('en', {numeric: true});
  const body = element('tbody');
  const count = element('span');
  const filter = element('input', {type: 'search', placeholder: 'Filter', ariaLabel: `Filter ${title}`});
  const previous = element('button', {onclick: () => show(first - PAGE_ROWS)}, 'Previous');
  const next = element('button', {onclick: () => show(first + PAGE_ROWS)}, 'Next');
  const textColumns = columns.filter(column => !column[2]);
  const entries = rows.map(row => ({row, text: textColumns.map(c => cellText(row, c)).join(' ').toLowerCase()}));
  let first = 0;

  function show(from) {
    first = from;
    const words = filter.value.toLowerCase().split(/\s+/);
    const kept = entries.filter(({text}) => words.every(word => text.includes(word)));
    const page = kept.slice(first, first + PAGE_ROWS);
    body.replaceChildren(...page.map(({row}) => element('tr', {}, ...columns.map(column => {
      const text = cellText(row, column);
      return element('td', {...alignment(column), title: text}, text);
    }))));
    count.textContent = `${page.length && first + 1}\u2013${first + page.length} of ${whole(kept.length)}`;
    previous.disabled = first === 0;
    next.disabled = first + PAGE_ROWS >= kept.length;
  }

  function sort(heading, [, key, numeric]) {
    const descending = heading.ariaSort ? heading.ariaSort === 'ascending' : Boolean(numeric);
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = descending ? 'descending' : 'ascending';
    const compare = numeric ? (a, b) => a - b : collator.compare;
    entries.sort(({row: {[key]: a}}, {row: {[key]: b}}) =>
      a == null || b == null ? (a == null) - (b == null) : descending ? compare(b, a) : compare(a, b));
    show(0);
  }

  const headings = columns.map((column, i) => element(
      'th', alignment(column), element('button', {onclick: () => sort(headings[i], column)}, column[0])));
  filter.oninput = () => show(0);
  show(0);
  return element('div', {className: 'table'}, element('h3', {}, title), element('p', {}, note),
      element('div', {className: 'controls'}, filter, previous, next, count),
      element('div', {className: 'scroll'},
          element('table', {}, element('thead', {}, element('tr', {}, ...headings)), body)));
}

function logAxis(text, callback = figure) {
  // Ticks at the powers of a base, since Chart.js's own crowd each other.
  const afterBuildTicks = axis => {
    const base = axis.max / axis.min > 300 ? 10 : 2;
    const ticks = [];
    for (let value = base ** Math.ceil(Math.log(axis.min) / Math.log(base)); value <= axis.max; value *= base) {
      ticks.push({value});
    }
    axis.ticks = ticks.length > 1 ? ticks : axis.ticks.filter(({value}) => value >= axis.min && value <= axis.max);
  };
  // A margin, so that no point lies on the frame.
  const afterDataLimits = axis => Object.assign(axis, {min: axis.min / 1.3, max: axis.max * 1.3});
  return {type: 'logarithmic', bounds: 'data', title: {display: true, text}, ticks: {callback}, afterBuildTicks, afterDataLimits};
}

function points(label, index, rows, x, y) {
  const many = rows.length > 500;
  const colour = PALETTE[index % PALETTE.length];
  return {label, data: rows.map((row, i) => ({x: x(row, i), y: y(row), row})), pointStyle: MARKERS[index % MARKERS.length],
    backgroundColor: colour + (many ? '70' : 'c0'), borderWidth: 0, pointRadius: many ? 2 : 4.5};
}

// Adds a scatter plot to `parent`, which must be in the document. `describe` gives its data and axes, and
// is asked again whenever one of the plot's controls changes.
function plot(parent, title, note, describe) {
  const canvas = element('canvas', {ariaLabel: title});
  const box = element('div', {}, element('h3', {}, title), element('p', {}, ...note), element('div', {className: 'canvas'}, canvas));
  parent.append(box);
  const label = ({raw: {row}}) => row ?
      [`${row.problem}: ${figure(row.gflops)} GFLOP/s${row.gain ? ', ' + factor(row.gain) : ''}`, row.strategy] : '';
  box.onchange = () => {
    Chart.getChart(canvas)?.destroy();
    const {datasets, x, y} = describe();
    new Chart(canvas, {type: 'scatter', data: {datasets}, options: {
      animation: false, maintainAspectRatio: false, scales: {x, y},
      plugins: {
        legend: {position: 'bottom', labels: {usePointStyle: true, boxWidth: 8, filter: item => item.text}},
        tooltip: {callbacks: {label}, filter: (item, index) => index < 3}}}});
  };
  box.onchange();
}

// ---- A device's results

function plotGain(parent, tuned) {
  const ranked = [...tuned].sort((a, b) => b.gain - a.gain);
  plot(parent, 'Gain over the default', ['The default\'s time over the winner\'s, timed in the same rounds.'], () => ({
    datasets: [points('', 0, ranked, (row, i) => i + 1, row => row.gain)],
    x: {title: {display: true, text: 'problems, by gain'}, ticks: {precision: 0}, suggestedMin: 0},
    y: {title: {display: true, text: 'gain'}, ticks: {callback: factor}, suggestedMin: 1, suggestedMax: 1.1}}));
}

function plotRoofline(parent, problems) {
  const bandwidth = greatest(problems, row => row.gflops / row.intensity);
  const ends = [-greatest(problems, row => -row.intensity), greatest(problems, row => row.intensity)];
  const datasets = groupBy(problems, 'dtype').flatMap(([dtype, rows], i) => {
    const peak = greatest(rows, row => row.gflops);
    const corners = [ends[0], peak / bandwidth, ends[1]].filter(x => x >= ends[0]);
    const roof = {label: '', data: corners.map(x => ({x, y: Math.min(peak, x * bandwidth)})), showLine: true,
      pointRadius: 0, pointHitRadius: 0, borderWidth: 1, borderColor: PALETTE[i % PALETTE.length]};
    return [points(dtype, i, rows, row => row.intensity, row => row.gflops), roof];
  });
  plot(parent, 'Roofline', [`The roofs are the best seen here: ${figure(bandwidth)} GB/s, and each type's top speed.`],
      () => ({datasets, x: logAxis('FLOPs per byte'), y: logAxis('GFLOP/s')}));
}

function plotStrategies(parent, problems) {
  const sizes = {M: 'm', N: 'n', K: 'k', batch: 'batch'};
  const choice = (ariaLabel, chosen) => element('select', {ariaLabel},
      ...Object.keys(sizes).map(name => element('option', {selected: name === chosen}, name)));
  const x = choice('x axis', 'M'), y = choice('y axis', 'N');
  const size = select => row => Math.max(row[sizes[select.value]], 1);
  plot(parent, 'Which strategy wins where', [y, ' against ', x], () => ({
    datasets: groupBy(problems, 'strategy').map(([name, rows], i) => points(`${name} (${whole(rows.length)})`, i, rows, size(x), size(y))),
    x: logAxis(x.value), y: logAxis(y.value)}));
}

function showCampaign(section, campaign, toleranceMs) {
  const problems = campaign.problems.map(([problem, m, n, k, batch, dtype, bytes, ms, defaultMs, config]) => {
    const flops = 2 * m * n * k * batch;
    return {problem, m, n, k, batch, dtype, ms, config, flops, strategy: config.split(' ')[0], gflops: flops / ms / 1e6,
      intensity: flops / bytes, gain: defaultMs > 0 ? defaultMs / ms : null};
  }).sort((a, b) => a.flops - b.flops);
  const tuned = problems.filter(row => row.gain);
  const logGain = tuned.reduce((sum, row) => sum + Math.log(row.gain), 0);
  const charts = element('div', {className: 'charts'});
  section.append(headlines(
      ['problems', problems.length, whole], ['runs', campaign.runs, whole],
      ['gain over the default, geometric mean', tuned.length ? Math.exp(logGain / tuned.length) : null, factor],
      ['greatest gain', tuned.length ? greatest(tuned, row => row.gain) : null, factor],
      ['stale rows', campaign.stale.length, whole]), charts);

  const plotted = problems.filter(row => row.gflops > 0 && row.gflops < Infinity);
  if (tuned.length) plotGain(charts, tuned);
  if (plotted.length) {
    plotRoofline(charts, plotted);
    plotStrategies(charts, plotted);
  }
  section.append(
      table('Winners', '', [['problem', 'problem'], ['ms', 'ms', figure], ['GFLOP/s', 'gflops', figure], ['gain', 'gain', factor], ['config', 'config']], problems),
      table('Votes', `A run votes for its config if it is within ${toleranceMs} ms of its strategy's best on its problem.`,
          [['votes', 1, whole], ['config', 0]], campaign.votes.sort((a, b) => b[1] - a[1])));
  if (campaign.stale.length) {
    section.append(table('Stale rows', 'Their strategy or vendor library has changed since. Tune these problems again.',
        [['problem', 0], ['tuned with', 2], ['now', 3], ['config', 1]], campaign.stale));
  }
}

// ---- A profile

function showProfile(section, profile) {
  const times = [['calls', 'calls', whole], ['total \u00b5s', 'total_us', figure], ['mean \u00b5s', 'mean_us', figure]];
  const kernel = [...times, ['min \u00b5s', 'min_us', figure], ['max \u00b5s', 'max_us', figure], ['occupancy', 'occupancy', percent],
    ['tensor cores', 'tensor_cores', used => used ? 'yes' : 'no']];
  const gemms = profile.gemms.map(row => ({...row,
    notes: [row.misaligned && 'misaligned', row.problem && !row.layout_known && 'layout unknown'].filter(Boolean).join(', ')}));
  section.append(
      element('p', {}, profile.gpus.map(gpu => `GPU ${gpu.id}: ${gpu.name}`).join(', ')),
      headlines(['\u00b5s in kernels', profile.kernel_us, figure], ['occupancy', profile.occupancy, percent],
          ['SM efficiency', profile.sm_efficiency, percent], ['of kernel time on tensor cores', profile.tensor_core_ratio, percent]),
      table('GEMMs', '', [['problem', 'problem'], ['notes', 'notes'], ['operator', 'operator'], ...times, ['share', 'share', percent],
        ['TFLOP/s', 'tflops', figure], ['stored \u00b5s', 'stored_us', figure], ['saving \u00b5s', 'saving_us', figure]], gemms));
  if (!profile.kernels.length) return;
  section.append(
      table('Kernels', '', [...kernel, ['kernel', 'name']], profile.kernels),
      table('Launches', '', [...times, ['operator', 'operator'], ['grid', 'grid'], ['block', 'block'], ['registers', 'registers', whole],
        ['shared bytes', 'shared_bytes', whole], ['kernel', 'name']], profile.launches));
}

// ---- The page

{
  const data = JSON.parse(document.getElementById('data').textContent);
  const style = getComputedStyle(document.body);
  Chart.defaults.color = style.getPropertyValue('--faint');
  Chart.defaults.borderColor = style.getPropertyValue('--line');
  const contents = element('nav');
  document.body.append(element('p', {}, `gemmdb ${data.release}`), contents);
  const addSection = title => {
    const section = element('section', {id: `s${contents.children.length}`}, element('h2', {}, title));
    contents.append(element('a', {href: `#${section.id}`}, title));
    return document.body.appendChild(section);
  };
  for (const campaign of data.campaigns) {
    const threads = campaign.threads ? `, ${campaign.threads} thread${campaign.threads > 1 ? 's' : ''}` : '';
    showCampaign(addSection(`${campaign.device}${threads}, tuned by ${campaign.tuner}`), campaign, data.tolerance_ms);
  }
  if (data.profile) showProfile(addSection('Profile'), data.profile);
}
