"""The files that a repository gives the bot: its settings, its merge rules and CODEOWNERS.

Start at `settings.Settings`. `loader` gives the settings and the rules that a repository's files hold.
`yamlfile.load` turns a mistake in a file into a message with its line and its fix.
"""
