from fusebench.cli import app

app(prog_name="fusebench")
