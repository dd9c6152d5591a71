"""The streaming readers of markup that can reach beyond a sentence: code, HTML, SSML, links and speakers' names."""
