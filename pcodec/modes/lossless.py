"""`--lossless`: every table as it comes."""

from pcodec.coders import exact
from pcodec.container import Block, Header, Mode
from pcodec.model.loading import Models
from pcodec.modes.job import Job, Outcome
from pcodec.schema import Table
from pcodec.stream import Chunk, Rows, Stream
from pcodec.threads import map_in_threads


def compress(stream: Stream, job: Job) -> Outcome:
    schema = stream.schema

    def encode(chunk: Chunk) -> Block:
        layout = exact.Layout.of(schema) if chunk.table == schema.points_at else exact.Layout()
        return exact.encode_block(schema.tables[chunk.table], chunk.rows, layout, job.options.effort)

    for block in map_in_threads(encode, exact.in_blocks(stream), job.threads):
        job.writer.add(block)
    return Outcome(Header(Mode.LOSSLESS, schema, keeps_order=True), 0.0, 0.0)


def decode(header: Header, table: Table, block: Block, models: Models) -> Rows:
    return exact.decode_block(table, block)
