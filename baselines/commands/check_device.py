"""`baselines check-device`."""

import click

from baselines.neural.systems import DEVICE_OPTION, PRECISION_OPTION, translate_import_errors
from scorer.errors import InputError
lazy from baselines.neural import device_check, hardware


@click.command("check-device", params=[DEVICE_OPTION, PRECISION_OPTION])
def check_device(device: str, precision: str) -> None:
    """Check a GPU's gradients against the CPU's, and print its speed.

    It trains random weights of XLM-R base's shape on batches of 16 short posts, so it downloads nothing. It
    exits 1 if the gradients differ by more than rounding explains.
    """
    with translate_import_errors(), hardware.translate_memory_errors():
        selected = hardware.detect_hardware(device, precision)
        click.echo(f"Device:          {selected}")
        report = device_check.check_device(selected)
    click.echo(
        f"Gradient error:  {report.relative_error:.2g} (relative; the limit is {report.max_relative_error})\n"
        f"Training:        {report.training_posts_per_second:,.0f} posts per second, with no layer frozen\n"
        f"Prediction:      {report.prediction_posts_per_second:,.0f} posts per second"
    )
    if not report.is_correct:
        raise InputError("The gradients differ from the CPU's. Try --precision float32 or --device cpu.")
