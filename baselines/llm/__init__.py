"""The `llm` system: zero-shot and few-shot prompting of a chat model."""
