"""The first page of a project: is anything wrong?"""
