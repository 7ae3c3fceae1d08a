"""Learning the levels."""

import numpy as np

from napari_woperator.base.kernels import kernel
from napari_woperator.base.progress import portion
from napari_woperator.base.threads import thread_map
from napari_woperator.base.tiles import grown, relative, whole
from napari_woperator.operators.boosted import bank
from napari_woperator.operators.boosted.boosting import Effort, Sample, boost
from napari_woperator.operators.boosted.knobs import K
from napari_woperator.operators.boosted.level import Level
from napari_woperator.operators.encoding import BACKGROUND_CODE, Encoding
from napari_woperator.operators.examples import UNLABELLED


def survey(examples):
    back, fore, binary = [], [], True
    for patch in examples.patches[:: len(examples.patches) // 32 + 1]:
        places = np.flatnonzero(patch.classes != UNLABELLED)
        y, x = np.divmod(places[:: len(places) // 2000 + 1], patch.classes.shape[1])
        pixels = np.asarray(patch.source.plane[patch.region])[y, x]
        light = patch.source.light
        binary &= bool(np.all((pixels == light.lowest) | (pixels == light.highest)))
        b = pixels.mean(axis=1) / (light.highest or 1)
        back.append(b[patch.classes[y, x] == 0]); fore.append(b[patch.classes[y, x] != 0])
    back, fore = np.concatenate(back), np.concatenate(fore)
    return binary, len(back) == 0 or len(fore) == 0 or np.nanquantile(back, 0.9) > np.nanmedian(fore)


@kernel
def recolour(codes, ceiling, matrix, offset):
    out = np.empty_like(codes)
    n = codes.shape[1]
    acc = np.empty(4096, np.float32)
    for s in range(0, n, 4096):
        m = min(4096, n - s)
        for c in range(len(codes)):
            acc[:] = offset[c] + 0.5
            for d in range(len(codes)):
                w, top, row = matrix[c, d], ceiling[d], codes[d, s : s + m]
                for x in range(m):
                    acc[x] += w * min(np.float32(row[x]), top)
            o = out[c, s : s + m]
            for x in range(m):
                o[x] = np.int32(min(max(acc[x], np.float32(0)), np.float32(255)))
    return out


def jitter(codes, headroom, rng):
    C = len(codes)
    B = BACKGROUND_CODE
    ceiling = np.full(C, 255.0)
    if rng.random() < K["clip"]:
        ceiling = B * headroom / rng.uniform(0.9, 1.18, C)
    rescale = np.maximum(B / ceiling, 1)
    matrix = np.exp(rng.normal(0, K["contrast"])) * (np.eye(C) + rng.normal(0, K["cross"], (C, C)))
    if K.get("sat"):
        s = np.exp(rng.normal(0, K["sat"]))
        matrix = matrix @ (s * np.eye(C) + (1 - s) / C)
    gains = np.exp(rng.normal(0, K["gain"]) + rng.normal(0, K["gain"] / 3, C))
    offset = gains * (B - matrix.sum(axis=1) * B)
    matrix = gains[:, None] * matrix * rescale
    return recolour(codes.reshape(C, -1), ceiling.astype("f4"), matrix.astype("f4"), offset.astype("f4")).reshape(codes.shape)


@kernel
def draw(classes, scores, class_odds, border, err, count, phase):
    h, w = classes.shape
    odds = np.zeros((h, w), np.float32)
    lut = np.empty(256, np.float32)
    for v in range(256):
        lut[v] = err / (1 + np.exp((v - 160) / 24))
    total = 0.0
    for y in range(h):
        up, down = max(y - 4, 0), min(y + 4, h - 1)
        for x in range(w):
            c = classes[y, x]
            if c == 255:
                continue
            o = class_odds[c]
            if (classes[up, x] != c) | (classes[down, x] != c) | (classes[y, max(x - 4, 0)] != c) | (classes[y, min(x + 4, w - 1)] != c):
                o += border
            if len(scores):
                o += lut[scores[c, y, x]]
            odds[y, x] = o
            total += o
    spacing = total / count
    ys = np.empty(count + 2, np.int64); xs = np.empty(count + 2, np.int64); ws = np.empty(count + 2, np.float32)
    pos, n = phase * spacing, 0
    for y in range(h):
        for x in range(w):
            pos += min(odds[y, x], spacing)
            if pos >= spacing and n <= count:
                pos -= spacing
                ys[n], xs[n], ws[n] = y, x, max(spacing / odds[y, x], 1.0)
                n += 1
    return ys[:n], xs[:n], ws[:n]


@kernel
def gather(memory, starts, places):
    out = np.empty((len(starts), len(places)), np.uint8)
    for f in range(len(starts)):
        for i in range(len(places)):
            out[f, i] = memory[np.uint64(starts[f] + places[i])]
    return out


def learn(examples, settings, progress):
    lights = examples.lights()
    binary, bright = survey(examples)
    bright = bright and settings.lighting and not binary and min(l.lowest for l in lights) >= 0
    encoding = Encoding.relative(lights) if bright else Encoding.spanning(lights)
    classes, channels = len(examples.values), examples.channels
    sparse = all(p.sparse for p in examples.patches)
    rng = np.random.default_rng(settings.seed)
    totals = np.sum([p.counts for p in examples.patches], axis=0)
    class_odds = ((totals.max() / np.maximum(totals, 1)) ** K["balance"]).astype("f4")
    rounds = 1 if sparse else settings.rounds
    levels = []
    chains = [[], []]
    fold = {p.source: i % 2 for i, p in enumerate({p.source: p for p in examples.patches}.values())}
    oof = K['oof'] and len(fold) > 1
    area = sum(p.classes.size for p in examples.patches)
    copies = K["pcopies"] if sparse else 1 if binary else int(np.clip(round(K["budget"] / area), 1, 8))
    for number in range(rounds):
        program = bank.later_bank(channels, classes, binary) if number else bank.first_bank(channels, binary, sparse)
        jobs = [(p, r) for p in examples.patches for r in rng.spawn(copies)]
        samples = K["psamples"] if sparse else K["samples"]

        def collect(job):
            patch, r = job
            outer = grown(patch.region, 64, patch.source.shape)
            codes, _ = patch.source.codes(encoding, outer)
            labels = np.full(codes.shape[1:], UNLABELLED, np.uint8)
            labels[relative(patch.region, outer)] = patch.classes
            if bright:
                light = patch.source.light
                if K["zoom"] and not sparse:
                    z = np.exp(r.uniform(-K["zoom"], K["zoom"]) + r.uniform(-K["zoom"], K["zoom"], 2) / 3)
                    ys, xs = (np.arange(0.5 / f, n, 1 / f).astype(int) for n, f in zip(labels.shape, z))
                    codes, labels = codes.take(ys, 1).take(xs, 2), labels.take(ys, 0).take(xs, 1)
                if K["flip"] and K["rings"]:
                    a, b = r.choice([-1, 1], 2)
                    codes, labels = codes[:, ::a, ::b], labels[::a, ::b]
                    if r.random() < 0.5:
                        codes, labels = codes.transpose(0, 2, 1), labels.T
                    codes, labels = np.ascontiguousarray(codes), np.ascontiguousarray(labels)
                codes = jitter(codes, light.full_scale / np.maximum(light.background, 1e-9), r)
            scores = np.empty((0, *labels.shape), np.uint8)
            region = whole(labels.shape)
            for level in chains[1 - fold[patch.source]] if oof and r.random() < K['oof'] else levels:
                scores = level.scores([*codes, *scores], region)
            if len(scores) and K["sgain"] and not binary:
                g = np.exp(-r.uniform(0, K["sgain"]))
                off = r.normal(0, K["soff"] * 32) * np.array([1] + [-1] * (classes - 1))
                scores = recolour(scores.reshape(classes, -1), np.full(classes, 255, "f4"), (g * np.eye(classes)).astype("f4"), (128 - 128 * g + g * off).astype("f4")).reshape(scores.shape)
            count = max(int(samples * patch.counts.sum() / totals.sum() / copies), 16)
            y, x, w = draw(labels, scores, class_odds, 0.0 if patch.sparse else K["border"], K["err"], count, r.random())
            planes = program.run([*codes, *scores], region)
            return gather(planes.memory, planes.starts, y * planes.stride + x), labels[y, x], w

        step = portion(progress, number / rounds, (number + 1) / rounds)
        values, labels, weights = zip(*thread_map(collect, jobs, portion(step, 0, 0.5)))
        sample = Sample(np.concatenate(values, axis=1), np.concatenate(labels), np.concatenate(weights) ** K["gamma"])
        if sparse:
            effort = Effort(K["ptables"], K["ppixels"], K["pcand"], K["prate"], K["pridge"], 1)
        else:
            effort = Effort(settings.tables if number + 1 == rounds else K['early'], K["pixels"], K["cand"], K["rate"], K["ridge"], 2)
        level = Level(program, *boost(sample, classes, np.ones(len(program.wanted)), effort, rng, portion(step, 0.5, 1)))
        levels.append(level.pruned())
        if oof and number + 1 < rounds:
            which = np.concatenate([np.full(len(l), fold[j[0].source]) for l, j in zip(labels, jobs)])
            for f in (0, 1):
                part = Sample(np.ascontiguousarray(sample.values[:, which == f]), sample.classes[which == f], sample.weights[which == f])
                e = Effort(settings.tables, K["pixels"] // 2, K["cand"] // 2, K["rate"], K["ridge"], 2)
                chains[f].append(Level(program, *boost(part, classes, np.ones(len(program.wanted)), e, rng, lambda d: None)).pruned())
    taps = () if binary else K["psmooth"] if sparse else K["smooth"]
    if taps:
        levels.append(Level.without_tables(bank.smoothing(channels, classes, taps)))
    return levels, encoding
