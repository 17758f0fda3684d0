"""What happens to logs on their way to an engineer. Each damage takes a seeded generator and lines."""

import re

HEADER = re.compile(r"[IWEF]\d{4} \d\d:\d\d:\d\d\.\d{6} +(\d+) ")

WRITERS = [
    lambda rank, n: f"10.0.0.{11 + rank}: ",
    lambda rank, n: f"[pod/job-{['bwmtr', 'xkqzp', 'ccdlv'][rank]}/main] ",
    lambda rank, n: f"[rank{rank}]:",
    lambda rank, n: f"[1,{rank}]<stderr>:",
    lambda rank, n: f"{rank}: ",
    lambda rank, n: f"{['web', 'trainer-two', 'db_1'][rank]:12}| 2026-01-02T03:04:{n // 50 % 60:02}.{n:09}Z ",
    lambda rank, n: f"Feb  3 04:05:{n // 40 % 60:02} {['ash', 'elm', 'oak'][rank]} python[7]: ",
    lambda rank, n: f"{n + 1:6}\t(actor {'ABC'[rank]}) ",
    lambda rank, n: f"[job] [{'*+#'[rank]}] ",
    lambda rank, n: f"gpu-{rank}-1.lab:80{rank}0 ",
]


def records_of(lines):
    """A header with the lines up to the next."""
    records = []
    for line in lines:
        if HEADER.match(line) or not records:
            records.append([])
        records[-1].append(line)
    return records


def merge(random, logs, *, by_line, writer=None):
    """Several ranks' lines in one file."""
    queues = [([[line] for line in log] if by_line else records_of(log))[::-1] for log in logs]
    longest = random.choice([1, 3, 30, 300])
    merged = []
    while ranks := [rank for rank, queue in enumerate(queues) if queue]:
        rank = random.choice(ranks)
        for _ in range(min(random.randint(1, longest), len(queues[rank]))):
            for line in queues[rank].pop():
                merged.append((writer(rank, len(merged)) if writer else "") + line)
    return merged


def hard_wrap(random, lines):
    width = random.choice([80, 100, 120, 132, random.randint(60, 200)])
    return [line[start : start + width] for line in lines for start in range(0, len(line) or 1, width)]


def lose_lines(random, lines):
    lost = set(random.choices(range(len(lines)), k=random.randint(1, 5)))
    return [line for number, line in enumerate(lines) if number not in lost]


def repeat_lines(random, lines):
    repeated = set(random.choices(range(len(lines)), k=random.randint(1, 5)))
    return [line for number, line in enumerate(lines) for _ in range(1 + (number in repeated))]


def lose_stretch(random, lines):
    start = random.randrange(len(lines))
    return lines[:start] + ["..."] * random.randint(0, 1) + lines[start + random.randint(1, 40) :]


def lose_head(random, lines):
    return lines[random.randrange(len(lines)) :]


def lose_tail(random, lines):
    end = random.randrange(len(lines))
    return [*lines[:end], lines[end][: random.randint(0, len(lines[end]))]]


def other_output(random, lines):
    lines = list(lines)
    for _ in range(random.randint(1, 6)):
        text = random.choice(["step 12 loss 0.31", "done", "", "name, duration (ms)", "42", "[INFO] saved"])
        lines.insert(random.randrange(len(lines)), text)
    return lines


SPLICES = [
    "step 10 loss 0.53\n", "done\n", "\n", "\nsaved\n", "Epoch_3\n",
    " 45%|####      | 45/100 [00:04<00:05]", "\r 7%|#| 7/100 [00:01<00:09, 9.1it/s]", "loading data ",
]  # fmt: skip


def splice(random, lines):
    """Another writer's text lands inside lines, often inside a name."""
    lines = list(lines)
    names = [(number, name) for number, line in enumerate(lines) for name in re.finditer(r"fn_\w+", line)]
    for number in random.choices(range(len(lines)), k=random.randint(1, 6)):
        at = random.randint(0, len(lines[number]))
        if names and random.random() < 0.5:
            number, name = random.choice(names)
            at = random.randint(*name.span())
        lines[number] = lines[number][:at] + random.choice(SPLICES) + lines[number][at:]
    return "\n".join(lines).split("\n")


DAMAGES = [splice, hard_wrap, lose_lines, repeat_lines, lose_stretch, lose_head, lose_tail, other_output]
