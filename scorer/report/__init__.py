"""Results for publication: rankings and error analysis (`results`), and their output formats (`render`).

result = analyse(TaskData.from_task(task), entries)
archive = paper_kit("HASOC 2023", [result], Names.of(entries))
"""
