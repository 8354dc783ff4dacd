"""A team's client for a Podium site. It returns the API's JSON as plain dicts and lists.

from leaderboard.client import Client

site = Client.log_in("https://tasks.example.org", "ada@example.org")    # later: Client()
site.download("sinhala", "data/sinhala")
site.submit("run.csv", "sinhala")["run"]["sha256"]
"""

from leaderboard.client.client import Client
from leaderboard.client.errors import Refused, Unreachable

__all__ = ["Client", "Refused", "Unreachable"]
