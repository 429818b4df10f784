"""The model of scripts/llama.lua as a PyTorch CUDA graph.

    python3 llama.py CHECKPOINT TOKENIZER STEPS

Prints "llama_token<TAB>microseconds", and the story on standard error. As in the script, the
token, the position and the cache stay on the device, the cache holds STEPS positions, the first
step is not timed, and the host reads the tokens in bursts. The figure is the median of several stories.
"""

import re
import statistics
import struct
import sys
import time
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

BEGIN, BURST, STORIES = 1, 32, 5


class Model:
    def __init__(self, path: str, steps: int) -> None:
        dim, hidden, layers, self.heads, kv_heads, vocabulary, context = map(int, np.fromfile(path, "<i4", 7))
        rest = torch.from_numpy(np.fromfile(path, "<f4", offset=28)).cuda()

        def take(*shape: int) -> torch.Tensor:
            nonlocal rest
            count = int(np.prod(shape))
            taken, rest = rest[:count], rest[count:]
            return taken.view(shape).clone()

        self.size = size = dim // self.heads
        self.steps = steps = min(steps or context, context)
        self.embedding, attention_norm = take(abs(vocabulary), dim), take(layers, dim)
        wqkv = torch.cat([take(layers, rows, dim) for rows in (dim, kv_heads * size, kv_heads * size)], 1)
        wo, feed_norm = take(layers, dim, dim), take(layers, dim)
        w1, w2, w3 = take(layers, hidden, dim), take(layers, dim, hidden), take(layers, hidden, dim)
        self.final_norm, _ = take(dim), take(context, size)
        self.classifier = take(-vocabulary, dim) if vocabulary < 0 else self.embedding
        caches = torch.zeros(layers, 2 * kv_heads, steps, size, device="cuda")  # keys, then values
        self.layers = list(zip(attention_norm, wqkv, wo, feed_norm, torch.cat([w1, w3], 1), w2, caches))

        angles = torch.outer(torch.arange(steps), 10000.0 ** (-torch.arange(0, size, 2) / size)).cuda()
        self.turns = torch.polar(torch.ones_like(angles), angles)
        self.masks = torch.full((steps, steps), -torch.inf, device="cuda").triu(1)
        self.token, self.position, self.story = (torch.zeros(n, dtype=torch.long, device="cuda") for n in (1, 1, steps))

    def step(self) -> None:
        x = self.embedding.index_select(0, self.token)
        turn, mask = self.turns.index_select(0, self.position), self.masks.index_select(0, self.position)
        for attention_norm, wqkv, wo, feed_norm, w13, w2, cache in self.layers:
            keys, values = cache.chunk(2)
            qkv = F.linear(normalize(x, attention_norm), wqkv).view(-1, self.size)
            torch.view_as_complex(qkv[: self.heads + len(keys)].unflatten(1, (-1, 2))).mul_(turn)
            cache.index_copy_(1, self.position, qkv[self.heads :, None])
            queries = qkv[: self.heads].view(len(keys), -1, self.size)
            weights = torch.baddbmm(mask, queries, keys.mT, alpha=self.size**-0.5).softmax(-1)
            x.addmm_(torch.bmm(weights, values).view(1, -1), wo.T)
            gate, up = F.linear(normalize(x, feed_norm), w13).chunk(2, 1)
            x.addmm_(F.silu(gate) * up, w2.T)
        torch.argmax(F.linear(normalize(x, self.final_norm), self.classifier), 1, out=self.token)
        self.story.index_copy_(0, self.position, self.token)
        self.position += 1

    def restart(self) -> None:
        self.token.fill_(BEGIN)
        self.position.zero_()


def normalize(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return F.rms_norm(x, weight.shape, weight, 1e-5)


def tell(model: Model, graph: torch.cuda.CUDAGraph) -> tuple[list[int], float]:
    """Returns a story, and the seconds for each of its tokens."""
    model.restart()
    graph.replay()
    story = model.story[:1].tolist()
    start = time.perf_counter()
    while len(story) < model.steps:
        count = min(BURST, model.steps - len(story))
        for _ in range(count):
            graph.replay()
        story += model.story[len(story) : len(story) + count].tolist()
    return story, (time.perf_counter() - start) / max(len(story) - 1, 1)


def decode(path: str, story: list[int]) -> bytes:
    data, at, pieces = Path(path).read_bytes(), 4, []
    while at < len(data):
        (length,) = struct.unpack_from("<i", data, at + 4)
        piece, at = data[at + 8 : at + 8 + length], at + 8 + length
        pieces.append(re.sub(rb"^<0x(\w\w)>$", lambda m: bytes([int(m[1], 16)]), piece))
    end = story.index(BEGIN) if BEGIN in story else len(story)
    return b"".join(pieces[token] for token in story[:end]).removeprefix(b" ")


def main(checkpoint: str, tokenizer: str, steps: str) -> None:
    model = Model(checkpoint, int(steps))
    model.restart()
    model.step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model.step()
    stories, seconds = zip(*(tell(model, graph) for _ in range(STORIES)))
    sys.stderr.buffer.write(decode(tokenizer, stories[0]))
    print(f"llama_token\t{statistics.median(seconds) * 1e6:.1f}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit("want CHECKPOINT TOKENIZER STEPS")
    with torch.no_grad():
        main(*sys.argv[1:])
